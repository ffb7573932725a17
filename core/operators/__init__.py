"""Neural operators: torch modules that can be used without the rest of the library."""

from core.operators.fno import FNO
from core.operators.mawno import MAWNO
from core.operators.modern_unet import ModernUNet
from core.operators.mono import MoNO
from core.operators.pinn import PINN
from core.operators.stacked import Stacked
from core.operators.tied_fno import TiedFNO
from core.operators.unet import UNet
from core.operators.wno import WNO

__all__ = ["FNO", "MAWNO", "PINN", "WNO", "MoNO", "ModernUNet", "Stacked", "TiedFNO", "UNet"]
