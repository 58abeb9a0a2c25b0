//! Which things some chain of pairs joins: a union-find over indexes.

#[derive(Clone, Debug)]
pub struct Islands(Vec<usize>);

impl Islands {
    /// Each by itself.
    pub fn new(things: usize) -> Self {
        Self((0..things).collect())
    }

    /// The same for all things of one island.
    pub fn find(&mut self, mut thing: usize) -> usize {
        while self.0[thing] != thing {
            self.0[thing] = self.0[self.0[thing]];
            thing = self.0[thing];
        }
        thing
    }

    /// Returns whether they were apart.
    pub fn join(&mut self, things: [usize; 2]) -> bool {
        let [a, b] = things.map(|thing| self.find(thing));
        self.0[a.max(b)] = a.min(b);
        a != b
    }
}
