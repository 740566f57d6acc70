"""A dataset of some kind, the things that can happen to it, and its clean build to compare with."""

import copy
import os
import shutil

from support.project import Project, journal_entries


class Scenario:
    def __init__(self, project, kind, numbers=(10, 20, 30, 40)):
        self.project, self.kind = project, kind
        self.inputs, self.versions = {}, 0
        for number in numbers:
            self.write(number)
        project.configure(**kind.dataset(project, "raw"))

    @property
    def dataset(self):
        return self.project.config["datasets"]["data"]

    def write(self, number):
        """Add an input, or give it other content."""
        self.versions += number in self.inputs
        version = self.versions if number in self.inputs else 0
        self.inputs[number] = self.kind.write(self.project, "raw", number, version)

    def files(self, number):
        path = self.inputs[number]
        return [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]

    def backdate(self, number):
        for file in self.files(number):
            os.utime(file, ns=(0, 10**18 - self.versions))

    def remove(self, number):
        delete(self.inputs.pop(number))

    def content(self):
        return self.kind.content(self.project, "data")

    def clean_build(self):
        """The same inputs and config, built with no history."""
        clean = Project(self.project.folder)
        clean.config = copy.deepcopy(self.project.config)
        clean.config.update(output_dir="clean/results", work_dir="clean/work")
        shutil.rmtree(clean / "clean", ignore_errors=True)
        clean.build()
        return clean

    def assert_as_clean(self):
        clean = self.clean_build()
        assert self.content() == self.kind.content(clean, "data")
        assert os.listdir(self.project.result().parent) == ["data"]
        assert entries(self.project) <= entries(clean)


def entries(project):
    cache = project / project.config.get("work_dir", "work") / "data"
    folders = {str(path.parent.relative_to(cache)) for path in cache.glob("*/*/entry.json")}
    return folders | journal_entries(cache)


def delete(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def cut_short(path):
    path.chmod(0o644)
    os.truncate(path, path.stat().st_size // 2)


def disk_use(*folders):
    """Bytes, with each file counted once however many links it has."""
    files = (path.lstat() for folder in folders for path in folder.rglob("*") if not path.is_dir())
    return sum({status.st_ino: status.st_size for status in files}.values())
