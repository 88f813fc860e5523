"""Running trials, and going over them again. Read trial.py first, then run.py."""
