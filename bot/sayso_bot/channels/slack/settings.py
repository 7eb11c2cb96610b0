"""The `[slack]` table of the configuration."""

from typing import ClassVar, Self

from pydantic import SecretStr, field_validator, model_validator

from sayso_gate.rules.config import ChannelSettings, Secret, ServiceUrl


class Settings(ChannelSettings):
    user_pattern: ClassVar[str] = r"[UW][A-Z0-9_]+"
    user_hint: ClassVar[str] = (
        'write the member ID, like "U012AB3CD", not a name; in Slack, open the profile and choose "Copy member ID"'
    )
    chat_pattern: ClassVar[str] = r"[CGDUW][A-Z0-9_]+"
    chat_hint: ClassVar[str] = (
        'write the channel ID, like "slack:C012AB3CD", not a name; Slack shows it at the foot of the channel details'
    )
    group_pattern: ClassVar[str] = r"S[A-Z0-9_]+"
    group_hint: ClassVar[str] = 'write the user group\'s ID, like "S012AB3CD", not its handle'

    bot_token: Secret
    app_token: Secret | None = None
    signing_secret: Secret | None = None
    api_url: ServiceUrl = "https://slack.com/api/"

    @field_validator("bot_token", "app_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not all("!" <= character <= "~" for character in token.get_secret_value()):
            raise ValueError("the token holds a space, a line break or a character outside ASCII; copy it again")
        return token

    @model_validator(mode="after")
    def _can_receive_taps(self) -> Self:
        if not (self.app_token or self.signing_secret):
            raise ValueError("no tap could arrive; add app_token for Socket Mode, or signing_secret for HTTP")
        return self
