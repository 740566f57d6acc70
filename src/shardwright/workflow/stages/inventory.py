"""Lists what must be there before a scan: remote files, models and slow surveys."""

from shardwright.storage.build import Task
from shardwright.storage.cache.models import model_entry
from shardwright.storage.inputs.cached import download_entry, remote_files, survey_entries
from shardwright.storage.inputs.input import FileJson
from shardwright.storage.stage_files import DOWNLOADS, MODELS, SURVEYS
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    build, dataset = job.build, job.build.dataset
    downloads: list[Task[FileJson]] = [
        Task(download_entry(f), f.size, f) for f in remote_files(build.listing)
    ]
    # A job for each file, unless the files are samples: then there may be millions.
    build.schedule(DOWNLOADS, downloads, None if build.listing.inputs[0].loose else len(downloads))

    models = [
        Task(model_entry(model), 0, (model.name, model.revision, model.weights, model.as_saved))
        for model in dataset.models()
    ]
    build.schedule(MODELS, models, jobs=1)

    surveyed = build.listing.inputs if dataset.source.slow_survey else []
    entries = zip(survey_entries(dataset, surveyed), surveyed, strict=True)
    build.schedule(SURVEYS, [Task(entry, item.size, item.to_json()) for entry, item in entries])
