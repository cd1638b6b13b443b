"""An audit that keeps learning from a review's answers, without making a request wait."""

from threading import Thread

from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.review.ledger import Ledger

_ANSWERS_A_REFIT = 5


class Learner:
    """Holds the newest audit that is ready, in `audit`.

    It may lag a few answers behind. That only makes a sample of rows less informative.
    """

    def __init__(self, audit: AnyAudit) -> None:
        self.audit = _warm_caches(audit)
        self._thread: Thread | None = None

    def follow(self, ledger: Ledger) -> None:
        """Start to refit in the background, if enough answers are new and no refit is running."""
        is_running = self._thread is not None and self._thread.is_alive()
        if not is_running and self._new_answers(ledger) >= _ANSWERS_A_REFIT:
            self._thread = Thread(target=self._refit, args=[ledger], daemon=True)
            self._thread.start()

    def catch_up(self, ledger: Ledger) -> None:
        """Wait until the audit has learnt from every answer."""
        if self._thread:
            self._thread.join()
        if self._new_answers(ledger):
            self._refit(ledger)

    def _new_answers(self, ledger: Ledger) -> int:
        return len(ledger.answers.items() ^ self.audit.ledger.answers.items())

    def _refit(self, ledger: Ledger) -> None:
        self.audit = _warm_caches(self.audit.with_ledger(ledger))


def _warm_caches(audit: AnyAudit) -> AnyAudit:
    """Compute the audit's cached parts at once, so that no request has to wait for them."""
    _ = audit.where, audit.worth_checking, audit.most_in_doubt(audit.ledger, 1)
    _ = audit.usual_range if isinstance(audit, RegressionAudit) else audit.rivals
    return audit
