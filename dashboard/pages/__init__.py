"""The pages: one module or package for each tab."""
