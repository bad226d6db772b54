# What the scripted model says, for runs with no key: crewgate run --model-script scripted-model.yaml
# Like a real model, it hands work over only while its prompt tells it to.
format: 1

rules:
  - agent: Support Triage Specialist
    when: Hand every question about an order to the Billing Resolver
    matches: '(?s)Please cancel.*(?P<order>[A-Z]\d{4})'
    replies:
      - call:
          tool: Delegate work to coworker
          with:
            coworker: Billing Resolver
            task: Please cancel order {order}.
            context: The customer no longer wants it.
      - say: "{result}"

  - agent: Support Triage Specialist
    when: Hand every question about an order to the Billing Resolver
    matches: 'order (?P<order>[A-Z]\d{4})'
    replies:
      - call:
          tool: Delegate work to coworker
          with:
            coworker: Billing Resolver
            task: Find the status of order {order}.
            context: A customer is asking about it.
      - say: "{result}"

  - agent: Support Triage Specialist
    matches: 'Please cancel order (?P<order>[A-Z]\d{4})'
    replies:
      - say: Order {order} is cancelled.

  - agent: Support Triage Specialist
    when: Please cancel
    replies:
      - say: Which order is it?

  - agent: Support Triage Specialist
    matches: 'order (?P<order>[A-Z]\d{4})'
    replies:
      - say: Yes, order {order} is still pending cancellation.

  - agent: Support Triage Specialist
    replies:
      - say: We are open from 9 to 5 on weekdays.

  - agent: Billing Resolver
    matches: 'Please cancel order (?P<order>[A-Z]\d{4})'
    replies:
      - call: {tool: Cancel order, with: {order_id: "{order}"}}
      - say: "{result}"

  - agent: Billing Resolver
    matches: 'order (?P<order>[A-Z]\d{4})'
    replies:
      - call: {tool: Look up order status, with: {order_id: "{order}"}}
      - say: "{result}"
