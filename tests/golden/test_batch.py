import spso
from spso.golden.batch import batch_size
from tests.support.cores import line_fit


def test_small_instances_share_a_batch_and_a_huge_one_has_its_own():
    assert batch_size(line_fit().search) >= 100
    huge = spso.Design(spso.Problem(None, [(0, 1)] * 512), particles=1024)
    assert batch_size(huge.search) == 1
