"""What may happen to a scenario between two builds. Each takes it and a `random.Random`."""

from shardwright.storage.result.ignored import is_ignored
from support.scenario import cut_short, delete


def _some_path(folder, chance, action, files_only=False):
    paths = [path for path in sorted(folder.rglob("*")) if ".shardwright" not in str(path)]
    paths = [p for p in paths if not p.is_symlink() and (p.is_file() or not files_only)]
    if files_only:  # a reader's index of another size is taken for the reader's own
        paths = [path for path in paths if not is_ignored(str(path.relative_to(folder)))]
    if paths:
        action(chance.choice(paths))


def _remove_one(scenario, chance):
    if len(scenario.inputs) > 4:
        scenario.remove(chance.choice(sorted(scenario.inputs)))


def _change_the_plan(scenario, chance):
    scenario.project.configure(shuffle=chance.random() < 0.5)
    output = scenario.dataset["output"]
    if output["format"] == "webdataset" and "bytes_per_shard" not in output:
        output.update(factor=chance.choice([1, 2]), remainder=chance.choice(["hold", "spread"]))
        output["samples_per_shard"] = chance.choice([2, 3])


EVENTS = [
    lambda scenario, chance: scenario.write(chance.randrange(100)),
    lambda scenario, chance: scenario.write(chance.choice(sorted(scenario.inputs))),
    lambda scenario, chance: scenario.backdate(chance.choice(sorted(scenario.inputs))),
    _remove_one,
    _change_the_plan,
    lambda scenario, chance: _some_path(scenario.project / "work", chance, delete),
    lambda scenario, chance: _some_path(scenario.project / "work", chance, cut_short, True),
    lambda scenario, chance: _some_path(scenario.project.result(), chance, delete),
    lambda scenario, chance: _some_path(scenario.project.result(), chance, cut_short, True),
]
