from hydra.experimental.callback import Callback


def note(word):
    with open("diary", "a") as diary:
        print(word, file=diary)


class Diary(Callback):
    def on_run_start(self, config, **_):
        note("run_start")

    def on_run_end(self, config, **_):
        note("run_end")

    def on_multirun_start(self, config, **_):
        note("multirun_start")

    def on_multirun_end(self, config, **_):
        note("multirun_end")

    def on_job_end(self, config, job_return, **_):
        note(job_return.status.name)
