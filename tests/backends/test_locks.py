import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lite2onnx.backends.locks import DriverLock


def test_concurrent_holders_meet():
    lock = DriverLock(concurrent=True)
    barrier = threading.Barrier(3, timeout=20)

    def hold(_):
        with lock.held():
            return barrier.wait()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(hold, range(3))) == [0, 1, 2]


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_thread_that_asks_to_be_alone_is(concurrent):
    lock = DriverLock(concurrent=concurrent)
    inside = []

    def hold(number):
        alone = number % 5 == 0
        with lock.held(alone=alone), lock.held():
            inside.append(number)
            time.sleep(0.001)
            company = len(inside) - 1
            inside.remove(number)
        return company if alone or not concurrent else 0

    with ThreadPoolExecutor(6) as pool:
        assert not any(pool.map(hold, range(120)))


def test_an_error_lets_go_of_it():
    lock = DriverLock()
    with pytest.raises(KeyError), lock.held():
        raise KeyError

    def hold():
        with lock.held():
            return True

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(hold).result(20)
