"""What the commands do with the other packages. `run.py` tells a night."""
