"""`ray start` for a test cluster, kept on loopback. Needs RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0.

With that setting Ray's processes use loopback, but `ray start` refuses to add a worker node. So
this process alone lifts it, and is told its address.
"""

import ray
from ray._private import ray_constants, services
from ray._private.node import Node
from ray.scripts.scripts import main

if __name__ == "__main__":
    assert not ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = True
    services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
    Node.start_api_server = lambda *args, **kwargs: None
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    main()
