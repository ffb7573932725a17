"""What fits, families and `solve` share. Only `task` and `operators` import torch."""
