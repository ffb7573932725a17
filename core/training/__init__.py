"""The training loop and the tools that trainers share: schedules, optimizers, CUDA graphs and linear algebra."""
