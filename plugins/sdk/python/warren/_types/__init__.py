"""The data types of the services. The public modules re-export them, and `_host.Host` is declared with them."""
