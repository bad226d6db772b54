"""Model traffic. The crew gets a URL and a placeholder; the keys stay on this side."""

from evaluator.gateway.ledger import Exchange, Ticket
from evaluator.gateway.server import Gateway

__all__ = ["Exchange", "Gateway", "Ticket"]
