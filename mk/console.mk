# The browser, and the library that drives it through the console.

.PHONY: chromium

tools: chromium tests/console/node_modules/.package-lock.json

chromium:
	@command -v chromium >/dev/null || $(call apt-install,chromium fonts-liberation)

tests/console/node_modules/.package-lock.json: tests/console/package-lock.json
	npm ci --prefix tests/console --no-audit --no-fund
