verbena_layer(backend
  SOURCES backend.cpp network_header.cpp responder.cpp
          local/local_requester.cpp local/local_responder.cpp
  USES messages)
