"""What runs in the project's interpreter: the standard library and pytest only, Python 3.9 up."""
