"""Times PyDMD on the field of dmd.hcl, up to the error of its reconstruction, which `train` gives too: FILE."""

import json
import sys
import time

import numpy as np
from pydmd import DMD, RDMD

u = np.load(sys.argv[1])["u"]
snapshots = u.reshape(len(u), -1).T

times = []
for method in [DMD, RDMD] * 2:  # the randomised method is the faster where the rank is low
    start = time.perf_counter()
    dmd = method(svd_rank=20).fit(snapshots)
    loss = np.mean((dmd.reconstructed_data.real - snapshots) ** 2)
    times.append(1e3 * (time.perf_counter() - start))
print(json.dumps({"best_ms": min(times), "loss": loss}))
