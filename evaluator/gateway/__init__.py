"""The gateway, through which a trial's model calls pass.

The crew gets a loopback URL and a placeholder key. The real keys never enter the sandbox.
"""

from evaluator.gateway.server import Gateway
from evaluator.gateway.session import GatewaySession, ModelExchange

__all__ = ["Gateway", "GatewaySession", "ModelExchange"]
