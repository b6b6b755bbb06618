from types import SimpleNamespace
from unittest.mock import Mock

from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.lease import Lease, Link


async def test_a_neighbour_is_a_newcomer_until_its_load_is_in_the_timings():
    here, elsewhere = (Mock(calls=set(), status=pb.WatchResponse(device_id=name)) for name in ("", "other"))
    lease = Lease(None, SimpleNamespace(replicas=[here, elsewhere]), pb.Open, None, timeout_s=1)
    Link(elsewhere)
    assert (lease.alone, lease.newcomers) == (True, 0)

    neighbour = Link(here)
    assert (lease.alone, lease.newcomers) == (False, 1)
    neighbour.served = True
    neighbour.opened_at += 60  # so that it is still young however slowly this runs
    assert lease.newcomers == 0.5
    neighbour.opened_at -= 61
    assert (lease.alone, lease.newcomers) == (False, 0)
