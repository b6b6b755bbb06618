import os
from types import SimpleNamespace

import psutil
import pytest

from legato.cpu.limits import usable_cores, usable_memory

V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/docker/abc\n0::/\n"
V1_NO_LIMIT = "9223372036854771712"
SERVICE = "0::/system.slice/legato.service\n"


def v1(folder, quota, memory):
    return {
        f"cpu/{folder}cpu.cfs_quota_us": quota,
        f"cpu/{folder}cpu.cfs_period_us": 100000,
        f"memory/{folder}memory.limit_in_bytes": memory,
    }


def v2(folder, quota, memory):
    return {f"{folder}cpu.max": f"{quota} 100000", f"{folder}memory.max": memory}


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        pytest.param(None, {}, 6, 64000, id="no cgroups"),
        pytest.param("0::/\n", v2("", "max", "max"), 6, 64000, id="v2, no limits"),
        pytest.param("0::/\n", v2("", 250000, 2000), 3, 2000, id="v2 container"),
        pytest.param("0::/\n", v2("", 1200000, 99000), 6, 64000, id="limits above the machine's"),
        pytest.param(V1, v1("", -1, V1_NO_LIMIT), 6, 64000, id="v1, no limits"),
        pytest.param(V1, v1("", 50000, 2000), 1, 2000, id="v1 container, mounted as the root"),
        pytest.param(
            V1, v1("", -1, V1_NO_LIMIT) | v1("docker/abc/", 200000, 3000), 2, 3000, id="v1, the host's view"
        ),
        pytest.param(
            SERVICE,
            v2("system.slice/", 200000, 9000)
            | v2("system.slice/legato.service/", "max", 4000)
            | v2("system.slice/other.service/", 100000, 1000),
            2,
            4000,
            id="a systemd service within a limited slice",
        ),
    ],
)
def test_the_lowest_limit_counts(tmp_path, monkeypatch, membership, files, cores, memory):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64000))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    contents = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, content in (contents | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert (usable_cores(tmp_path), usable_memory(tmp_path)) == (cores, memory)
