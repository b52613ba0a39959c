"""Commands that measure what the manual claims. Run them from the checkout: python -m benchmarks.NAME."""

from cptkit.compiled.interpreter import compile_everything

compile_everything()  # a warm time is that of compiled code; the cold ones are taken in new processes
