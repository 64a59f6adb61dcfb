import os
from pathlib import Path

import pytest

from bags import read_drive, write_bag
from drivers import write_sdk_recording
from programs import floret, replay, table


@pytest.fixture(scope="session")
def data():
    """Real photographs and tables, which the repository does not hold."""
    if "FLORET_TEST_DATA" not in os.environ:
        pytest.skip("not run: FLORET_TEST_DATA does not name the folder of real data")
    folder = Path(os.environ["FLORET_TEST_DATA"])
    assert (folder / "broccoli").is_dir(), f"FLORET_TEST_DATA: {folder} holds no broccoli/"
    return folder


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Ten plants at 720p and 3 km/h, from a seed that nothing was trained or tuned on."""
    folder = tmp_path_factory.mktemp("simulated")
    floret("simulate", "--scenario", "d435-3kmh", "--seed", 2001, "--plants", 10, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def truth(simulated):
    return table(simulated / "truth.csv")


@pytest.fixture(scope="session")
def drive(simulated):
    return read_drive(simulated)


@pytest.fixture(scope="session")
def short(drive):
    """The first two seconds: four messages a frame, after the first odometry."""
    return drive[: 1 + 4 * 60]


@pytest.fixture(scope="session")
def short_bag(short, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("short") / "bag", short)


@pytest.fixture(scope="session")
def short_heads(short_bag, tmp_path_factory):
    heads, _ = replay(short_bag, tmp_path_factory.mktemp("short-results"))
    assert len(heads) >= 3
    return heads


@pytest.fixture(scope="session")
def results(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    replay(simulated, folder)
    return folder


@pytest.fixture(scope="session")
def unaligned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unaligned")
    floret("simulate", "--depth", "unaligned", "--seed", 2001, "--plants", 4, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def sdk_recording(unaligned, tmp_path_factory):
    return write_sdk_recording(tmp_path_factory.mktemp("sdk") / "row.bag", read_drive(unaligned))
