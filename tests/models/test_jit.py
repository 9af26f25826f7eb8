import os
import subprocess
import sys

import pytest

PROGRAM = """
from airtally_models.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_hits))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is moved by XDG_CACHE_HOME")
@pytest.mark.parametrize(("user_cache", "second_run"), [("cache", "42 1"), ("__pycache__/cache", "42 0")])
def test_a_read_only_package_uses_the_users_cache_or_runs_without_one(tmp_path, user_cache, second_run):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()  # Unlike permissions, a file in the folder's place stops root too.
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env["XDG_CACHE_HOME"] = str(tmp_path / user_cache)
    runs = [subprocess.check_output([sys.executable, tmp_path / "program.py"], env=env, text=True) for _ in range(2)]
    assert [run.strip() for run in runs] == ["42 0", second_run]
