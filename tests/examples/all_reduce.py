"""A rank of stock PyTorch: it gives its number plus one, and saves what it learnt in rank-N.json."""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
share = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(share)
report = {
    "sum": share.item(),
    "world": dist.get_world_size(),
    "local_rank": int(os.environ["LOCAL_RANK"]),
    "arguments": sys.argv[1:],
    "secret": os.environ.get("TOKEN"),
    "variable": os.environ.get("NOTE"),
}
Path(f"rank-{dist.get_rank()}.json").write_text(json.dumps(report))
dist.barrier()  # Or a thread of Gloo may still free a tensor while Python exits, and abort.
dist.destroy_process_group()
