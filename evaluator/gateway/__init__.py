"""Model traffic. The crew gets a URL and a placeholder; the keys stay on this side."""

from evaluator.gateway.server import Gateway
from evaluator.gateway.session import GatewaySession, ModelExchange

__all__ = ["Gateway", "GatewaySession", "ModelExchange"]
