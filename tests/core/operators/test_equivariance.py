import pytest
import torch

from core.operators import FNO, MAWNO, PINN, ModernUNet, TiedFNO, UNet
from tests.helpers.random_tensors import sample_normal

PERIODIC_NETWORK_BUILDERS = {
    "unet": lambda: UNet(2, 2),
    "modern-unet": lambda: ModernUNet(2, 2, width=4),
    "fno": lambda: FNO(2, 2, mode_count=8, periodic=True),
    "tied-fno": lambda: TiedFNO(2, 2, 32),
    "mawno": lambda: MAWNO(2, 2, 32, periodic=True),
    "pinn": lambda: PINN(2, 2),
}


@pytest.mark.parametrize("name", PERIODIC_NETWORK_BUILDERS)
def test_periodic_network_commutes_with_translation(name):
    network = PERIODIC_NETWORK_BUILDERS[name]().double()
    u = sample_normal(2, 2, 32)

    torch.testing.assert_close(network(u.roll(8, -1)), network(u).roll(8, -1))


@pytest.mark.parametrize("sign", [-1, 1])
def test_tied_fno_commutes_with_declared_reflection(sign):
    network = TiedFNO(1, 1, 32, reflection_sign=sign).double()
    u = sample_normal(2, 1, 32)

    torch.testing.assert_close(network(sign * u.flip(-1)), sign * network(u).flip(-1))
