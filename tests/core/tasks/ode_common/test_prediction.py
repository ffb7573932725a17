import pytest

import core


@pytest.mark.parametrize(
    ("run_name", "parameters", "message"),
    [
        ("brusselator-family", {"B": 8.1}, r"B from 2 to 8; got B = 8\.1\. Stay in that range"),
        ("brusselator-family", {"A": 2}, r"only on A = 1; got A = 2\. It varies only B"),
        ("brusselator-fit", {"A": 2}, r"only on A = 1; got A = 2\. Use `oplab family`"),
    ],
)
def test_predict_rejects_untrained_values(run_name, parameters, message):
    with pytest.raises(core.InputError, match=message):
        core.predict(run_name, parameters=parameters)
