import os
import random
import tempfile
import uuid

import uuid_utils

os.environ["ASSIGNED"] = "top level"
os.environ["OVERRIDDEN"] = "top level"
os.makedirs(os.path.expanduser("~/.cache/library"))

UNSEEDED = random.Random()
SEEDED = random.Random(1)
warm_up_answers = []


def draw_random_values():
    return {
        "module": random.random(),
        "instance": UNSEEDED.random(),
        "uuid": str(uuid.uuid4()),
        "native": str(uuid_utils.uuid4()),
        "temporary name": os.path.basename(tempfile.mkdtemp()),
        "process id": os.getpid(),
    }


# Seeds each generator before the snapshot.
draw_random_values()


def check_seeded_generator_is_kept():
    reference = random.Random(1)
    assert SEEDED.random() == reference.random()


def check_environment():
    assert os.environ["ASSIGNED"] == "top level"
    assert os.environ["OVERRIDDEN"] == "operator"
    assert os.environ["OPENAI_API_KEY"] == "warren-placeholder"
    assert "BUILD_ONLY" not in os.environ


def check_warm_up_hook():
    assert warm_up_answers == ["Warm up."]
