import numpy as np
import torch
from numpy.polynomial.chebyshev import chebvander, chebvander2d

from core.operators.chebyshev import evaluate_chebyshev, evaluate_chebyshev_products


def test_evaluate_chebyshev_derivative_at_end_is_squared_degree():
    jacobian = torch.autograd.functional.jacobian(lambda x: evaluate_chebyshev(x, 9), torch.tensor(1.0))

    torch.testing.assert_close(jacobian, torch.arange(10.0) ** 2)


def test_evaluate_chebyshev_matches_numpy():
    x = np.linspace(-1, 1, 17)

    np.testing.assert_allclose(evaluate_chebyshev(torch.from_numpy(x), 47), chebvander(x, 47), atol=1e-12)


def test_evaluate_chebyshev_products_matches_numpy_tensor_product():
    coordinates = np.random.default_rng(0).uniform(-1, 1, (7, 2))

    products = evaluate_chebyshev_products(torch.from_numpy(coordinates), degree=4, total_degree=8)

    np.testing.assert_allclose(products, chebvander2d(*coordinates.T, [4, 4]), atol=1e-12)
