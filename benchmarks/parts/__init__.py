"""One module for each part of the acceptance run, whose `measure(bench)` yields rows."""
