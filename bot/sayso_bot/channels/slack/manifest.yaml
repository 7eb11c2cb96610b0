display_information:
  name: Sayso
features:
  bot_user:
    display_name: Sayso
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /sayso
      description: See what waits for your approval
oauth_config:
  scopes:
    bot: [chat:write, commands, files:write, im:history, im:write, users:read, users:read.email]
settings:
  event_subscriptions:
    bot_events: [message.im]
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
