"""What is stored of a project's only series and is in no export, through the store's own readers."""

from batchfc.domain.window import TrainingWindow
from batchfc.store import datasets, forecasts, series, vintages
from batchfc.store.database import open_store


def current_fit(project):
    with open_store(project.config) as store, store.reading() as connection:
        track = vintages.track(connection, datasets.get(connection, "d").id)
        (fit,) = forecasts.fits(connection, vintages.current(connection, track).id).values()
    return fit


def current_training_window(project):
    with open_store(project.config) as store, store.reading() as connection:
        dataset = datasets.get(connection, "d")
        (key,) = series.keys(connection, dataset.id).values()
        track = vintages.track(connection, dataset.id)
        return TrainingWindow.unpack(forecasts.inputs_seen(connection, track.id, [key])[key])
