"""Shapes that a ray may enter many times. Each is a module with a `Form` and one operation:

    next_face(table, start, rate) -> whether `start` is inside, and how far on that may change

The ray is in the form's own axes, from its centre. `table` is the form's, and the distance is
infinite once nothing more lies ahead. A new shape also takes a number in `form`, and a line in
`single`.
"""
