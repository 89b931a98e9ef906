// Package absent makes kinds whose CRDs are absent read as empty. It is a transport below the
// clients, and serves discovery.Tolerate and ctrlgate.Prepare alike.
//
// # Empty must be true
//
// A request goes to the server first, and only a 404 that no kind's handler gave is looked into.
// The kind is then absent if a new reading of discovery has it in no version, and its CRD is gone.
// A program that may not get the CRD goes by a ledger of the objects that it has been sent: while
// that has any, the 404 is from a server that lags, or the CRD serves no version. Whatever is not
// proven absent becomes an error that is not a NotFound.
//
// # No event is lost
//
// An empty list has a resourceVersion that no server gives. A watch from there, or from any point
// at which the ledger says that its client has no objects, stays idle while the kind is absent. Then
// it lists, sends the objects as added, and goes on from that list. So a reflector never fails, and
// never backs off. A client that still has objects is told that its watch has expired, and lists again.
//
// # Guesses
//
// A REST mapper must name a kind that it has never seen. Requests with a guessed plural are not
// sent, since even their 403 would mean nothing. Once the kind is served, they get its real plural.
package absent
