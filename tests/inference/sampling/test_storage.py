import sys

import numpy as np
import pytest

import symderive as sd
from symderive.inference.sampling import storage

pytest.importorskip("h5netcdf")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(scope="module")
def draws():
    model = sd.model("over a[j]\nb[j] = 2 a[j]\ny[i] ~ Normal(a[g[i]], sd=1)")
    return model.given(y=[1, 2, 9], g=["north", "north", "süd"]).sample(200, seed=2**70)


def test_a_saved_file_gives_the_draws_back_whole(draws, example, tmp_path):
    for original in (draws, example("spike_and_slab").sample(200, seed=1)):
        original.save(tmp_path / "draws.nc")
        loaded = sd.load_draws(tmp_path / "draws.nc")
        assert str(loaded) == str(original) and loaded.to_dict() == original.to_dict()
        for name, array in original.items():
            assert np.array_equal(loaded[name], array) and loaded[name].dtype == array.dtype


def test_arviz_takes_the_draws_and_opens_the_file(draws, tmp_path):
    arviz = pytest.importorskip("arviz")
    draws.save(tmp_path / "draws.nc")
    for held in (draws.to_arviz(), arviz.from_netcdf(tmp_path / "draws.nc")):
        assert np.array_equal(held.posterior["b"].sel(b_dim_0="süd"), draws["b[süd]"])
        assert held.sample_stats["diverging"].shape == (4, 200)


def test_a_file_that_cannot_be_read_is_explained(draws, tmp_path, monkeypatch):
    path = tmp_path / "draws.nc"
    with pytest.raises(sd.InputError, match="No such file"):
        sd.load_draws(path)
    draws.save(path)
    monkeypatch.setattr(storage, "_FORMAT", 0)
    with pytest.raises(sd.InputError, match="has format 1"):
        sd.load_draws(path)
    for content in (path.read_bytes()[:3000], b"x,y\n", b""):
        path.write_bytes(content)
        with pytest.raises(sd.InputError, match="not a file of draws"):
            sd.load_draws(path)


def test_a_missing_extra_names_its_command(draws, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(sd.Unsupported, match=r'pip install "\.\[arviz\]"'):
        draws.save(tmp_path / "draws.nc")
    assert not list(tmp_path.iterdir())
