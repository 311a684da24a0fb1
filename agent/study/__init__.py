"""From pages to passages, lessons and exam questions; the prompt; scoring."""
