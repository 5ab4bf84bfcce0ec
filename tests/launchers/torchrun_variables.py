"""Saves all of torchrun's variables."""

import json
import os

NAMES = """RANK LOCAL_RANK GROUP_RANK ROLE_RANK ROLE_NAME WORLD_SIZE LOCAL_WORLD_SIZE
GROUP_WORLD_SIZE ROLE_WORLD_SIZE MASTER_ADDR MASTER_PORT TORCHELASTIC_RESTART_COUNT
TORCHELASTIC_MAX_RESTARTS TORCHELASTIC_RUN_ID TORCHELASTIC_USE_AGENT_STORE TORCHELASTIC_ERROR_FILE
TORCH_NCCL_ASYNC_ERROR_HANDLING OMP_NUM_THREADS"""

os.makedirs("out", exist_ok=True)
with open(f"out/{os.environ['RANK']}.json", "w") as file:
    json.dump({name: os.environ[name] for name in NAMES.split()}, file)
