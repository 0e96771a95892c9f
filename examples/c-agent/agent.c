// An agent with no SDK: it reverses text through the bindings that wit-bindgen makes from wit/.
//
// Nothing is freed: each call has a sandbox of its own, which the host drops when the call returns. What an export
// returns must come from malloc, because the bindings free it.

#include <stdlib.h>
#include <string.h>

#include "plugin.h"

static const char MANIFEST[] =
    "{\"name\": \"Reverse in C\", \"description\": \"Reverses text\","
    " \"skills\": [{\"id\": \"reverse-text\", \"description\": \"Reverses the characters of a text\"}]}";

void exports_warren_agent_agent_describe(exports_warren_agent_agent_json_t *manifest) {
  plugin_string_dup(manifest, MANIFEST);
}

// Strings are UTF-8, so the bytes of each character keep their order.
static plugin_string_t reverse_text(plugin_string_t text) {
  plugin_string_t result = {malloc(text.len), text.len};
  for (size_t start = 0, end; start < text.len; start = end) {
    for (end = start + 1; end < text.len && (text.ptr[end] & 0xC0) == 0x80; end++) {
    }
    memcpy(result.ptr + text.len - end, text.ptr + start, end - start);
  }
  return result;
}

static warren_agent_types_list_part_t create_text_parts(plugin_string_t text) {
  warren_agent_types_part_t *part = calloc(1, sizeof *part);
  part->content.tag = WARREN_AGENT_TYPES_CONTENT_TEXT;
  part->content.val.text = text;
  return (warren_agent_types_list_part_t){part, 1};
}

// The cases that end a task all hold an optional reply, so they share one layout.
static exports_warren_agent_agent_outcome_t create_outcome(uint8_t tag, plugin_string_t text) {
  return (exports_warren_agent_agent_outcome_t){tag, {.completed = {true, {.parts = create_text_parts(text)}}}};
}

static exports_warren_agent_agent_outcome_t emit_and_complete(plugin_string_t text) {
  warren_agent_task_artifact_t artifact = {.parts = create_text_parts(text)};
  warren_agent_task_error_t error;
  plugin_string_t id;
  if (!warren_agent_task_working(NULL, &error) || !warren_agent_task_emit(&artifact, false, true, NULL, &id, &error)) {
    return create_outcome(EXPORTS_WARREN_AGENT_AGENT_OUTCOME_FAILED, error.message);
  }
  return create_outcome(EXPORTS_WARREN_AGENT_AGENT_OUTCOME_COMPLETED, text);
}

void exports_warren_agent_agent_execute(exports_warren_agent_agent_message_t *message,
                                        exports_warren_agent_agent_outcome_t *outcome) {
  for (size_t index = 0; index < message->parts.len; index++) {
    warren_agent_types_content_t *content = &message->parts.ptr[index].content;
    if (content->tag == WARREN_AGENT_TYPES_CONTENT_TEXT) {
      *outcome = emit_and_complete(reverse_text(content->val.text));
      return;
    }
  }
  plugin_string_t reason;
  plugin_string_dup(&reason, "send some text");
  *outcome = create_outcome(EXPORTS_WARREN_AGENT_AGENT_OUTCOME_REJECTED, reason);
}

void exports_warren_agent_agent_cancel(void) {}
