from gateway.hub.recorder import Recorder


class TransferMethods(Recorder):
    pass
