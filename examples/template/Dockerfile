FROM base
WORKDIR /srv/greeter
COPY greet.py .
ENV GREETING="Hello from a template"
