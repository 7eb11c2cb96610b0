"""Ask a Sayso gate before acting.

Names load on first use, so that a short-lived process pays only for the modules that it needs.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayso.batch_items import Item as Item
    from sayso.batch_items import Outcome as Outcome
    from sayso.clients import AsyncGate as AsyncGate
    from sayso.clients import Gate as Gate
    from sayso.current import current_claim as current_claim
    from sayso.digest import action_digest as action_digest
    from sayso.errors import InvalidRequest as InvalidRequest
    from sayso.errors import NoClaim as NoClaim
    from sayso.errors import NotAnswered as NotAnswered
    from sayso.errors import NotApproved as NotApproved
    from sayso.errors import NotSent as NotSent
    from sayso.errors import OutcomeUnknown as OutcomeUnknown
    from sayso.errors import Refused as Refused
    from sayso.errors import ResultGone as ResultGone
    from sayso.errors import SaysoError as SaysoError
    from sayso.errors import Unreachable as Unreachable
    from sayso.receipts import InvalidReceipt as InvalidReceipt
    from sayso.receipts import verify_receipt as verify_receipt
    from sayso.records import Answer as Answer
    from sayso.records import Claim as Claim
    from sayso.records import Page as Page
    from sayso.records import Request as Request
    from sayso.records import Result as Result
else:
    _MODULE_OF = {
        "Item": "batch_items",
        "Outcome": "batch_items",
        "AsyncGate": "clients",
        "Gate": "clients",
        "current_claim": "current",
        "action_digest": "digest",
        "InvalidRequest": "errors",
        "NoClaim": "errors",
        "NotAnswered": "errors",
        "NotApproved": "errors",
        "NotSent": "errors",
        "OutcomeUnknown": "errors",
        "Refused": "errors",
        "ResultGone": "errors",
        "SaysoError": "errors",
        "Unreachable": "errors",
        "InvalidReceipt": "receipts",
        "verify_receipt": "receipts",
        "Answer": "records",
        "Claim": "records",
        "Page": "records",
        "Request": "records",
        "Result": "records",
    }
    __all__ = list(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'sayso' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"sayso.{_MODULE_OF[name]}"), name)
