"""The language of equations files, independent of the type of system that they describe.

Text passes through `statements` (lines, normalized by `typography` and `latex`), `derivatives` (one notation for all),
`tokenizer` (tokens), `syntax` (products and calls) and `expressions` (SymPy expressions), and `compiler` turns
expressions into functions of arrays. User text is parsed and never executed.
"""
