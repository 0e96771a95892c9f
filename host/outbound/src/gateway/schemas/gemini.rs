//! The Gemini API. Names are in `camelCase`, to which the filter converts the guest's.

use crate::gateway::filter::{
    Rule::{Content, InlineData, Object, OneOf, Reference, Text},
    Schema,
};

pub static REQUEST: Schema = Schema {
    verbatim: "labels safetySettings store",
    checked: &[
        ("cachedContent", Reference),
        ("contents", Object(&CONTENT)),
        ("generationConfig", Object(&GENERATION_CONFIG)),
        ("serviceTier", OneOf("unspecified standard flex")),
        ("systemInstruction", Content(&CONTENT)),
        ("toolConfig", Object(&TOOL_CONFIG)),
        ("tools", Object(&TOOL)),
    ],
    removes_unlisted: false,
};

pub static EMBEDDING_REQUEST: Schema = Schema {
    verbatim: "outputDimensionality taskType title",
    checked: &[("content", Object(&CONTENT)), ("model", Text)],
    removes_unlisted: false,
};

pub static BATCH_EMBEDDING_REQUEST: Schema =
    Schema { verbatim: "", checked: &[("requests", Object(&EMBEDDING_REQUEST))], removes_unlisted: false };

static GENERATION_CONFIG: Schema = Schema {
    verbatim: "audioTimestamp audioTranscriptionConfig candidateCount enableEnhancedCivicAnswers frequencyPenalty \
        imageConfig logprobs maxOutputTokens mediaResolution presencePenalty responseFormat \
        responseJsonSchema responseLogprobs responseMimeType responseModalities responseSchema seed \
        stopSequences temperature thinkingConfig topK topP",
    checked: &[],
    removes_unlisted: false,
};

/// Only tools that the guest runs itself.
static TOOL: Schema = Schema { verbatim: "computerUse functionDeclarations", checked: &[], removes_unlisted: false };

static TOOL_CONFIG: Schema = Schema { verbatim: "functionCallingConfig", checked: &[], removes_unlisted: false };

static CONTENT: Schema = Schema { verbatim: "role", checked: &[("parts", Object(&PART))], removes_unlisted: false };

static PART: Schema = Schema {
    verbatim: "codeExecutionResult executableCode functionCall mediaResolution partMetadata text thought \
        thoughtSignature videoMetadata",
    checked: &[
        ("fileData", Reference),
        ("functionResponse", Object(&FUNCTION_RESPONSE)),
        ("inlineData", Object(&BLOB)),
    ],
    removes_unlisted: false,
};

static FUNCTION_RESPONSE: Schema = Schema {
    verbatim: "id name response scheduling willContinue",
    checked: &[("parts", Object(&PART))],
    removes_unlisted: false,
};

static BLOB: Schema =
    Schema { verbatim: "displayName mimeType", checked: &[("data", InlineData)], removes_unlisted: false };
