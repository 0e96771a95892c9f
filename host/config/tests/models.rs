use warren_host_config::{Config, ModelApi};

#[test]
fn model_url_and_api_determine_the_chat_url() {
    for (url, api_line, expected_api, expected_url) in [
        ("https://api.openai.com/v1", "", ModelApi::OpenaiResponses, "https://api.openai.com/v1/responses"),
        ("https://eu.api.openai.com/v1/", "", ModelApi::OpenaiResponses, "https://eu.api.openai.com/v1/responses"),
        (
            "https://api.openai.com/v1",
            "api = \"openai-chat\"",
            ModelApi::OpenaiChat,
            "https://api.openai.com/v1/chat/completions",
        ),
        (
            "https://api.openai.com/v1/chat/completions",
            "",
            ModelApi::OpenaiChat,
            "https://api.openai.com/v1/chat/completions",
        ),
        (
            "https://api.openai.com.example/v1",
            "",
            ModelApi::OpenaiChat,
            "https://api.openai.com.example/v1/chat/completions",
        ),
        ("https://a.example/v1", "api = \"anthropic\"", ModelApi::Anthropic, "https://a.example/v1/messages"),
        (
            "https://a.example/anthropic",
            "api = \"anthropic\"",
            ModelApi::Anthropic,
            "https://a.example/anthropic/v1/messages",
        ),
        (
            "https://a.example/v1/publishers/google",
            "api = \"gemini\"",
            ModelApi::Gemini,
            "https://a.example/v1/publishers/google/models/m:generateContent",
        ),
    ] {
        let text = format!("[models.m]\nmodel = \"m\"\nurl = \"{url}\"\n{api_line}");
        let config = Config::parse(&text, "warren.toml".as_ref()).unwrap();
        let model = &config.models["m"];
        assert_eq!((model.api, model.get_chat_url(false).as_str()), (expected_api, expected_url));
    }
}
