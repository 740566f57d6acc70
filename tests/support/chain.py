"""A chain of datasets through every output, and its clean build to compare with."""

import shutil

from kinds import all_kinds
from support.scenario import Scenario

LAST = "blend"


class Chain(Scenario):
    """raw files > data (tars) > table (Lance) > rows (Arrow), and a mix of all three."""

    def __init__(self, project, numbers=(10, 20, 30, 40)):
        super().__init__(project, all_kinds()["csv_webdataset"], numbers)
        project.config["allow_shrink"] = True
        rows = {"format": "huggingface", "samples_per_shard": 6}
        project.configure("table", source={"dataset": "data"}, output={"format": "lance"})
        project.configure("rows", source={"dataset": "table"}, split={"test": 0.2}, output=rows)
        mix = {"mix": {"data": 1, "table": 0.5, "rows": 2}}
        project.configure(LAST, source=mix, output={"format": "webdataset", "samples_per_shard": 9})

    def content(self, project=None):
        project = project or self.project
        return {name: project.checksums(name) for name in ("data", "rows", LAST)}

    def assert_as_clean(self):
        shutil.rmtree(self.project / "clean", ignore_errors=True)
        clean = self.clean_build()
        clean.build(LAST)
        assert self.content() == self.content(clean)
