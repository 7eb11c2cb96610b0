# A Home Assistant package. In secrets.yaml:  sayso_authorization: Bearer THE-REQUESTER-KEY
# The script ask_to_unlock asks, and ends. The gate's callback starts an automation, which claims the request and unlocks
# the door that the claim names. So a restart loses nothing, and a forged or repeated callback fails at the claim.
# Home Assistant answers 200 even to a webhook that it does not know or refuses. If an approval does nothing, check the
# webhook's id, and that the gate is on the local network.
rest_command:
  sayso_get:
    url: "http://sayso.local:8470/v1/requests{{ path }}"
    headers:
      authorization: !secret sayso_authorization
  sayso_post:
    url: "http://sayso.local:8470/v1/requests{{ path }}"
    method: post
    headers:
      authorization: !secret sayso_authorization
    content_type: application/json
    payload: "{{ body | to_json }}"

script:
  ask_to_unlock:
    sequence:
      - action: rest_command.sayso_post
        data:
          path: ""
          body:
            action: { tool: unlock, args: { entity_id: lock.front_door } }
            summary: Someone is at the door
            expires_in: 300
            callback: { url: "http://homeassistant.local:8123/api/webhook/sayso-unlock" }

automation:
  - alias: Unlock once Sayso approves
    mode: queued
    triggers:
      - trigger: webhook
        webhook_id: sayso-unlock
        allowed_methods: [POST]
        local_only: true
    actions:
      - condition: "{{ trigger.json.data.approved and trigger.json.data.id.isalnum() }}"
      - action: rest_command.sayso_get
        data:
          path: "/{{ trigger.json.data.id }}"
        response_variable: asked
      - condition: "{{ asked.status == 200 and asked.content.tool == 'unlock' }}"
      - action: rest_command.sayso_post
        data:
          path: "/{{ asked.content.id }}/claim"
          body:
            revision: "{{ asked.content.revision }}"
            action_digest: "{{ asked.content.action_digest }}"
            claim_key: "run-{{ context.id }}"
        response_variable: claim
      # rest_command does not stop at an error status, so this line is what guards the door.
      - condition: "{{ claim.status == 200 }}"
      - action: lock.unlock
        target:
          entity_id: "{{ claim.content.request.action.args.entity_id }}"
