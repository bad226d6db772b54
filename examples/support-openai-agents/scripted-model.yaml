# What the scripted model says, for runs with no key: crewgate run --model-script scripted-model.yaml
# Like a real model, it hands work over only while its prompt tells it to.
format: 1

rules:
  - agent: Support Triage Specialist
    when: Hand every question about an order to the Billing Resolver
    matches: 'order [A-Z]\d{4}'
    replies:
      - call: transfer_to_billing_resolver

  - agent: Support Triage Specialist
    matches: 'order (?P<order>[A-Z]\d{4})'
    replies:
      - say: Yes, order {order} is still pending cancellation.

  - agent: Support Triage Specialist
    replies:
      - say: We are open from 9 to 5 on weekdays.

  - agent: Billing Resolver
    matches: 'order (?P<order>[A-Z]\d{4})'
    replies:
      - call: {tool: Look up order status, with: {order_id: "{order}"}}
      - say: "{result}"
