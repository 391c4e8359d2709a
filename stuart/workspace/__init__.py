"""The draft and its life: edits, refactorings, commit, import, revert."""
