from hypothesis import settings

# The first example may compile a kernel, and a run must not depend on the last one.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
