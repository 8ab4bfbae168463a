"""A user's live suite, without a version and with one."""

from toolmaze import LiveSuite, LiveTask


class Library:
    def __init__(self):
        self.renewed = []

    def get_loan(self, loan: int):
        """Shows a loan."""
        return {"loan": loan, "days_left": 3}

    def renew(self, loan: int):
        """Renews a loan."""
        self.renewed.append(loan)
        return {"loan": loan, "status": "renewed"}


def renewal(loan):
    return LiveTask(f"renew-{loan}", f"Renew loan {loan}.", lambda library, answer: library.renewed == [loan])


SHARED = {"reads": ["get_loan"], "actions": ["renew"], "faults": ["timeout", "outage", "lost_ack"]}
suite = LiveSuite("library", Library, tasks=[renewal(1), renewal(2)], **SHARED)
versioned = LiveSuite("library", Library, tasks=[renewal(1), renewal(2)], version="7", **SHARED)
