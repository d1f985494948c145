"""Seeded random kernels about memory, and a reference for them that shares nothing with the compiler.

| Module | Job |
|---|---|
| `indices` | integer expressions with their ranges, which keep every access in bounds |
| `arrays` | the arguments of a kernel, which elements each thread has to itself, and slices |
| `expressions`, `statements`, `kernels` | the text of a kernel and its functions |
| `launches` | the sizes, values and layouts of one launch |
| `reference` | runs the text in Python, one thread after another |
| `races` | says whether the language defines the result of a launch |
| `chain_rule` | the reference's derivatives |
| `cases` | the kernel and the trials of one seed |
| `checks` | runs a trial in Weft and compares; no other module imports Weft |

Every float is a small whole number, so results do not depend on rounding or on the order of a sum.
"""
