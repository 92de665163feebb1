def markdown(results):
    return str(results)
