PYTHON ?= python3
SANDBOXED = _pytest coverage django mypy pg8000 pygments redis

.PHONY: demo test lint

demo: .venv-demo/ready
	PATH="$(CURDIR)/.venv-demo/bin:$$PATH" stuart demo "$$(mktemp -d)/shop"
	@echo 'For `stuart` on your PATH, first run: . "$(CURDIR)/.venv-demo/bin/activate"'

# Packages are compiled when they are first imported, but the tests' sandbox cannot save that.
unexport PYTHONDONTWRITEBYTECODE
test: .venv/ready
	.venv/bin/python -m compileall -q stuart $(foreach name,$(SANDBOXED),.venv/lib/*/site-packages/$(name))
	.venv/bin/python -m pytest -q -n $$(($$(getconf _NPROCESSORS_ONLN) + 1))

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict stuart
	.venv/bin/lint-imports
	.venv/bin/stuart check

.venv-demo/ready: EXTRAS =
.venv/ready: EXTRAS = [dev]
%/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stuart needs Python 3.11 or newer. Run: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --no-compile --editable ".$(EXTRAS)"
	touch $@
