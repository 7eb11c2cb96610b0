-- The chat id of the person whose prompt or unsent feedback a note holds, so that erasure finds it in a group too.
ALTER TABLE channel_memory ADD author text;
